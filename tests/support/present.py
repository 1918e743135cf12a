"""Reading the Present page."""

from tests.support.tab import soup


def words(element):
    return " ".join(element.text.split())


class Presented:
    """The page as it reads in the Messages shape."""

    def __init__(self, client, url, **query):
        response = client.get(url, query)
        assert response.status_code == 200
        self.client, self.html, self.page = client, response.text, soup(response.text)
        for other_shape in self.page.select(".in-converse"):
            other_shape.decompose()

    def all(self, selector):
        return [words(each) for each in self.page.select(selector)]

    @property
    def steps(self):
        return [each.split(". ", 1)[1] for each in self.all("#steps p")]

    @property
    def titles(self):
        return [each.find(string=True).strip() for each in self.page.select(".version h2")]

    @property
    def message(self):
        return int(self.page.select_one("#versions")["data-message"])

    @property
    def length(self):
        return float(self.page.select_one("#versions")["data-length"])

    def compare(self, **more):
        form = self.page.select_one("#compare")
        fields = {each["name"]: each["value"] for each in form.select("input")}
        return self.client.post(form["action"], fields | more)


def presented(client, conversation, **query):
    return Presented(client, f"/c/{conversation}/present/", **query)
