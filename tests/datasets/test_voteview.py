import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from swaynet.datasets import fetch_voteview, read_voteview

MEMBERS = """congress,chamber,state_abbrev,party_code,nokken_poole_dim1
36,Senate,VT,200,0.5
116,Senate,VT,100,-0.5
116,Senate,VT,100,-0.25
116,Senate,VT,100,
116,House,VT,100,0.9
117,President,USA,200,
117,President,USA,100,
117,Senate,OH,200,0.5
"""


def test_states_are_means_and_the_president_is_not_read_from_the_file(file):
    senate = read_voteview(file(MEMBERS))
    assert senate.opinions.columns.tolist() == ["OH", "VT"]
    np.testing.assert_array_equal(senate.opinions, [[np.nan, -0.375], [0.5, np.nan]])
    assert senate.source.to_dict() == {116: 1, 117: -1}


def test_a_congress_of_unknown_president_is_left_out(file):
    with pytest.warns(UserWarning, match="does not know their presidents"):
        assert read_voteview(file(MEMBERS + "121,Senate,OH,200,0.5\n")).source.index[-1] == 117


def test_the_presidents_agree_with_the_paper_and_the_file(shared):
    path = shared("data/Sall_members.csv")
    source = read_voteview(path).source
    assert source.loc[41:106].value_counts().to_dict() == {1: 38, -1: 28}
    presidents = pd.read_csv(path).query("chamber == 'President' and congress >= 37")
    parties = presidents.groupby("congress").party_code.last().map({100: -1, 200: 1})
    assert source[parties.index].tolist() == parties.tolist()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}"
        web.shutdown()


def test_the_file_is_downloaded_once(server, file, tmp_path, monkeypatch):
    monkeypatch.setenv("SWAYNET_CACHE", str(tmp_path / "cache"))
    published = file(MEMBERS)
    path = fetch_voteview(f"{server}/table.csv")
    published.unlink()
    assert fetch_voteview(f"{server}/table.csv") == path == tmp_path / "cache" / "Sall_members.csv"
    assert path.read_text() == MEMBERS


@pytest.mark.parametrize("name", ["absent.csv", "login.html"])
def test_a_failed_download_is_not_kept(name, server, file, tmp_path):
    file("<html>Please log in</html>", "login.html")
    with pytest.raises(OSError, match=f"Get it from {server}/{name}, then save it as .* --data"):
        fetch_voteview(f"{server}/{name}", tmp_path / "cache")
    assert not any((tmp_path / "cache").iterdir())


def test_offline_the_message_says_where_the_file_is(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/members.csv"
        with pytest.raises(OSError, match=f"ConnectionError.*Get it from {url}"):
            fetch_voteview(url, tmp_path)
