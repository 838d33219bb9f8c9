import threading

from repocrew.text.offload import offloaded


async def test_only_long_text_is_read_in_another_thread():
    here = threading.get_ident()

    assert await offloaded(threading.get_ident, "A short comment.") == here
    assert await offloaded(threading.get_ident, *["A short comment."] * 100) != here
