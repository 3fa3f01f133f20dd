import pytest


@pytest.fixture(params=["sqlcipher3", "pysqlcipher3"])
def each_driver(request, monkeypatch):
    name = request.param
    driver = pytest.importorskip(f"{name}.dbapi2", reason=f"{name} is not installed")
    monkeypatch.setattr("uniclip_actors.storage.database.driver", driver)
