TEXT = "miasto\r\nŁowicz\r\n"


def test_a_program_names_the_encoding_and_is_told_which_was_used(api, bot):
    data = TEXT.encode("cp1250")
    guessed = bot.post("files?name=a.csv", content=data, headers={"Accept-Language": "en-US"}).json()
    assert (guessed["encoding"], guessed["note"]) == ("Windows-1252", "Windows-1252 · “£owicz”")
    named = bot.post("files?name=a.csv&encoding=cp1250", content=data).json()
    assert named["encoding"] == "Windows-1250"
    bot.ask("", attachments=[named["ticket"]])
    assert api.messages[0]["content"][0]["source"]["data"] == TEXT
    assert bot.post("files?name=a.csv&encoding=polish", content=data).status_code in (400, 422)
