from tools.masking import Mask
from tools.needs import Need
from tools.results import Outcome


def test_a_token_is_masked_in_every_part_of_a_question():
    def asking(token):
        fields = {"properties": {"key": {"default": token}}}
        question = {"message": f"Is {token} yours?", "url": f"https://a.example/?t={token}"}
        return Outcome(
            "error", "", need=Need("server_question", [{"question": question | {"requestedSchema": fields}}])
        )

    assert Mask(["at-0123/abc"]).outcome(asking("at-0123/abc")) == asking("[masked]")
