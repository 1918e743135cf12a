import pytest

from chatapp.db.prepared import Prepared, slot
from chatapp.models import Conversation


def test_a_prepared_query_gives_fresh_models_for_each_id(owner, sign_in, django_assert_num_queries):
    ours, theirs = (Conversation.objects.create(owner=each.user) for each in (owner, sign_in("other")))
    query = Prepared(Conversation.objects.select_related("owner").filter(pk=slot("id"), title=""))
    with django_assert_num_queries(2):
        assert [query.get(id=each.pk).owner.username for each in (ours, theirs)] == ["owner", "other"]
    assert query.get(id=ours.pk).created_at == ours.created_at
    Conversation.objects.update(title="Changed")
    with pytest.raises(Conversation.DoesNotExist):
        query.get(id=ours.pk)
