from tests.support.tab import soup


def post_form(client, url, fields, **options):
    """Post an admin form with the fingerprints of a page that was just opened."""
    seen = {each["name"]: each["value"] for each in soup(client.get(url).text).select("[name$=-seen]")}
    return client.post(url, {**seen, **fields}, **options)
