"""Discovery, history, polling, articles and corrections against WordPress itself.

The test installs a copy of WordPress in a temporary folder. On Debian, as root:

    apt-get install --no-install-recommends wordpress wordpress-theme-twentytwentythree \\
        php-cli php-xml php-mysql mariadb-server
    ip netns add wordpress && ip netns exec wordpress ip link set lo up
    NEXTPOLL_TEST_WORDPRESS=/usr/share/wordpress ip netns exec wordpress \\
        .venv/bin/pytest tests/scrapers/feeds/test_real_wordpress.py
    ip netns del wordpress
"""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import free_port, is_listening, kill_group, wait_until
from tests.support.collection import column, rows
from tests.support.newsroom import Story

pytestmark = [
    pytest.mark.real_server,
    pytest.mark.skipif(
        not os.environ.get("NEXTPOLL_TEST_WORDPRESS"),
        reason="opt-in: set NEXTPOLL_TEST_WORDPRESS to WordPress's folder",
    ),
]

CONFIG = """<?php
foreach (['DB_NAME' => 'blog', 'DB_USER' => 'root', 'DB_PASSWORD' => '', 'DB_CHARSET' => 'utf8mb4',
    'DB_HOST' => 'localhost:{socket}', 'WP_HOME' => '{url}', 'WP_SITEURL' => '{url}',
    'WP_HTTP_BLOCK_EXTERNAL' => true, 'DISABLE_WP_CRON' => true] as $name => $value)
    define($name, $value);
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
INSTALL = """
define('WP_INSTALLING', true);
function wp_new_blog_notification() {}
function wp_install_defaults() {}
require 'wp-load.php'; require 'wp-admin/includes/upgrade.php';
wp_install('Café notes', 'author', 'author@example.org', true, '', 'password');
update_option('ping_sites', ''); update_option('permalink_structure', '');
switch_theme('twentytwentythree');
"""
PUBLISH = """
require 'wp-load.php';
foreach (range({first}, {last}) as $n) $post = wp_insert_post(['post_status' => 'publish',
    'post_title' => "Q&A $n", 'post_content' => "<p>Thé <b>text</b> $n</p>", 'post_author' => 1,
    'post_date' => gmdate('Y-m-d H:i:s', {start} + 60 * $n)]);
foreach (['One', 'Two'] as $text) wp_insert_comment(['comment_post_ID' => $post,
    'comment_content' => $text, 'comment_author' => 'Reader']);
"""
START = int(time.time()) - 86_400


@pytest.fixture
def wordpress(tmp_path):
    """Its address, and a function that runs PHP in it."""
    site, socket, port = tmp_path / "site", tmp_path / "db.sock", free_port()
    url, data = (
        f"http://127.0.0.1:{port}",
        ["--no-defaults", "--user=root", f"--datadir={tmp_path}/db"],
    )
    shutil.copytree(
        Path(os.environ["NEXTPOLL_TEST_WORDPRESS"]), site, ignore_dangling_symlinks=True
    )
    (site / "wp-config.php").write_text(CONFIG.format(socket=socket, url=url))

    def php(code):
        subprocess.run(
            ["php", "-r", f"$_SERVER['HTTP_HOST'] = '127.0.0.1';{code}"], cwd=site, check=True
        )

    with contextlib.ExitStack() as stack:

        def start(*command):
            stack.callback(kill_group, subprocess.Popen(command, start_new_session=True))

        subprocess.run(["mariadb-install-db", *data], check=True)
        start("mariadbd", *data, f"--socket={socket}", "--skip-networking")
        create = ["mariadb", "--no-defaults", f"--socket={socket}", "-e", "CREATE DATABASE blog"]
        wait_until(lambda: socket.exists() and subprocess.run(create).returncode == 0)
        php(INSTALL)
        start("php", "-S", f"127.0.0.1:{port}", "-t", site)
        wait_until(lambda: is_listening(port))
        yield url, php


def test_discovery_history_comments_and_polling(wordpress, workspace, cli):
    url, php = wordpress

    def publish(first, last):
        php(PUBLISH.format(first=first, last=last, start=START))

    publish(1, 25)
    cli("add", url, f"{url}/?feed=atom", "--delay", 0)
    assert column(workspace, "SELECT feed_id FROM feeds") == [
        f"{url}/?feed=atom",
        f"{url}/?feed=rss2",
    ]

    cli("collect", "--interactions", "--delay", 0)
    assert sorted(column(workspace, "SELECT text FROM comments")) == ["One", "One", "Two", "Two"]
    assert "new posts: 0." in cli("poll", "--once", "--delay", 0).out

    publish(26, 58)
    assert "new posts: 66." in cli("poll", "--once", "--all", "--delay", 0).out
    assert "requests: 2, new posts: 0." in cli("poll", "--once", "--all", "--delay", 0).out

    expected = [(START + 60 * n, f"Q&A {n}", f"Thé text {n}") for n in range(1, 59)]
    assert sorted(rows(workspace, "SELECT published_at, title, text FROM posts")) == sorted(
        expected * 2
    )
    assert all(column(workspace, "SELECT etag FROM schedules"))
    assert rows(workspace, "SELECT * FROM gaps") == []


def test_articles_corrections_withdrawals_and_the_sitemap(wordpress, workspace, cli):
    url, php = wordpress

    def publish(n):
        content = "".join(f"<p>{paragraph}</p>" for paragraph in Story(n, "", "", 0).body)
        php(
            f"require 'wp-load.php'; wp_insert_post(['import_id' => {100 + n}, 'post_author' => 1,"
            f"'post_status' => 'publish', 'post_title' => 'Story {n}',"
            f"'post_content' => '{content}',"
            f"'post_date' => gmdate('Y-m-d H:i:s', {START + 60 * n})]);"
        )

    def table(name, dataset="default"):
        lines = cli("export", name, "--name", dataset, "--format", "jsonl").out.splitlines()
        return list(map(json.loads, lines))

    php("require 'wp-load.php'; update_option('rss_use_excerpt', 1);")
    for n in range(12):
        publish(n)
    cli("add", url, "--full-text", "--delay", 0)
    cli("add", f"{url}/?sitemap=index", "--name", "map", "--full-text", "--delay", 0)
    assert "Articles stored: 10, requests: 10." in cli("poll", "--once", "--delay", 0).out
    for n, post in enumerate(table("posts"), 2):
        body = Story(n, "", "", 0).body
        assert body[3] not in post["text"] and post["text"].endswith("[…]")
        assert "\n".join(body) in post["full_text"] and "Proudly" not in post["full_text"]

    php(
        "require 'wp-load.php'; wp_trash_post(107); wp_update_post(['ID' => 109,"
        "'post_content' => str_replace('harbour', 'canal', get_post(109)->post_content)]);"
    )
    publish(12)
    publish(13)
    cli("poll", "--once", "--all", "--delay", 0)
    cli("poll", "--once", "--name", "map", "--delay", 0)

    versions = [(row["title"], "canal" in row["text"]) for row in table("versions")]
    assert versions == [("Story 9", False), ("Story 9", True)]
    assert [post["title"] for post in table("posts") if post["withdrawn_at"]] == ["Story 7"]
    assert [post["title"] for post in table("posts", "map")] == ["Story 12", "Story 13"]
