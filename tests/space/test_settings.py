import pytest

from uniclip_actors import EngineError
from uniclip_actors.messages import events
from uniclip_actors.messages import operations as op


def test_a_change_is_announced_and_outlives_a_restart_and_a_reset(world):
    a = world.founded("a")
    a.execute(op.UpdateSettings({"sync.automatic": False, "sync.enabled": True}))
    assert [it.keys for it in a.events if isinstance(it, events.SettingsChanged)] == [
        ("sync.automatic",)
    ]
    a.restart()
    a.execute(op.ResetSpace())
    assert a.execute(op.QuerySettings())["sync.automatic"] is False


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ({"sync.nonsense": 1}, "unknown_setting"),
        ({"sync": {}}, "unknown_setting"),
        ({"sync.catch_up": "some"}, "invalid_setting"),
        ({"sync.enabled": "perhaps"}, "invalid_setting"),
    ],
)
def test_one_bad_value_changes_nothing(world, bad, code):
    a = world.founded("a")
    before = a.execute(op.QuerySettings())
    with pytest.raises(EngineError) as raised:
        a.execute(op.UpdateSettings({"sync.automatic": False} | bad))
    assert (raised.value.code, a.execute(op.QuerySettings())) == (code, before)
