"""A turn that finds two sources, and cites them."""

from tests.support.replies import call, cited, in_source, reply

RETURNS = ["Damaged goods are refunded.\n\nUnwanted ones are not.", "Returns", "https://example.com/returns"]
LIMITS = ["Finance must <b>agree</b>.", "Limits <i>", "javascript:alert(1)"]
REFUNDED = in_source(0, "Returns", "Damaged goods are refunded.", RETURNS[2])
AGREE = in_source(1, LIMITS[1], LIMITS[0], LIMITS[2])


def finding(id_="f", sources=(RETURNS, LIMITS), **more):
    return reply(call("find", id_, sources=sources, **more))


def citing(*more):
    return reply(cited("It is refunded", REFUNDED), ". ", cited("**Ask Finance.**", AGREE), *more)


def cards(page):
    return [" ".join(card.text.split()) for card in page.select(".cited")]
