from warehouse.workspace import Workspace


def test_a_large_transaction_leaves_no_large_log_while_others_stay_connected(workspace):
    log, other = workspace.home / "warehouse.sqlite-wal", Workspace(workspace.home)
    assert workspace.database.engine.pool.checkedin()
    with other.database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE large AS SELECT zeroblob(6000000)")
    assert log.stat().st_size > 6_000_000

    other.close()

    assert log.stat().st_size == 0
