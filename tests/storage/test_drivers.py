import pytest

from uniclip_actors.messages import operations as op


def test_each_database_driver_opens_what_the_other_wrote(world, monkeypatch):
    drivers = [
        pytest.importorskip(f"{name}.dbapi2", reason=f"{name} is not installed")
        for name in ("sqlcipher3", "pysqlcipher3")
    ]
    monkeypatch.setattr("uniclip_actors.storage.database.driver", drivers[0])
    node, written = world.founded("a"), []
    for driver in (*drivers, *drivers):
        node.crash()
        monkeypatch.setattr("uniclip_actors.storage.database.driver", driver)
        node.start()
        written.insert(0, f"clip {len(written)} by {driver.sqlite_version}")
        node.execute(op.SendText(written[0]))
        assert [hit.preview for hit in node.execute(op.SearchHistory("clip")).entries] == written
        assert len(node.execute(op.ListDevices())) == 1
        assert node.execute(op.QueryStatus()).concerns == ()
    assert drivers[0].sqlite_version != drivers[1].sqlite_version
