import pytest

from chatapp.files import amounts


@pytest.mark.parametrize(
    "ascending",
    [
        ["($1,500.00)", "$(900)", "-$40", "$-5", "$.99", "$87.50", "US$950", "$1,200.00", "USD 10,500"],
        ["−12%", "(4.5%)", "-3%", "0.25 %", "+9.5%", "12%", "100%", "1,250%"],
        ["0,5%", "9,25%", "12%"],
        ["87", "950", "2,300", "10,500", "1,000,000"],
        ["87,50 €", "950 €", "1.200 €", "10.500,25 €"],
        ["950 zł", "1\u00a0200,50 zł", "10\u202f500 zł"],
        ["500 ₫", "12.500 ₫", "950.000đ"],
        ["₹9,999", "₹1,20,000", "₹1,00,00,000"],
        ["CHF 950.50", "CHF 1'200.00"],
        ["$3.499", "$3.50", "$950K", "$1.2 M", "$2bn", "$4T"],
        ["950 €", "1.200 €", "12.500 €"],
        ["$12,50", "$30", "$950", "$1,200", "$1,300.25", "$2,000.00"],
    ],
    ids=lambda ascending: ascending[-1],
)
def test_a_column_of_amounts_is_read_by_value(ascending):
    mark = amounts.decimal_mark(ascending)
    values = [amounts.value_of(text, mark) for text in ascending]
    assert values == sorted(set(values))


@pytest.mark.parametrize(
    "text", ["ABC123", "1.2.3", "01.03.2026", "2026-03-01", "5m", "1,2,3", "$", "-", "١٢"]
)
def test_codes_dates_and_words_are_no_amounts(text):
    assert amounts.value_of(text) is None
