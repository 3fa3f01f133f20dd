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


@pytest.mark.parametrize("name", ["sqlcipher3", "pysqlcipher3"])
def test_a_copy_is_still_saved_when_only_a_write_meets_the_damaged_page(world, monkeypatch, name):
    driver = pytest.importorskip(f"{name}.dbapi2", reason=f"{name} is not installed")
    monkeypatch.setattr("uniclip_actors.storage.database.driver", driver)
    node = world.founded("a")
    node.crash()
    (store,) = node.folder.rglob("history.db")
    data = bytearray(store.read_bytes())
    data[4096 + 2048] ^= 1  # In the map of pages, which is read when the file grows.
    store.write_bytes(data)
    node.start()
    entry_id = node.execute(op.SendText("long " * 5000)).entry_id
    assert node.execute(op.Paste(entry_id)).size == 25_000
    assert "damaged" in " ".join(node.execute(op.QueryStatus()).concerns)
