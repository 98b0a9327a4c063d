from lyawidgets.controls import Problem
from lyawidgets.upload import MAX_UPLOAD_BYTES, Upload


def test_files_arrive_in_pieces_and_a_refusal_lasts_until_the_next_upload():
    kept, problem = {}, Problem()
    upload = Upload(kept.__setitem__, lambda: None, problem)

    def send(op, piece=b"", **message):
        upload._on_message(upload, {"op": op, "ticket": 1, **message}, [piece])

    send("piece", name="huge.fits", size=MAX_UPLOAD_BYTES + 1, start=0)
    send("look")
    assert "huge.fits is over 500 MB" in problem.value
    send("begin")
    for start in (0, 2):
        send("piece", b"abcd"[start : start + 2], name="a.txt", size=4, start=start)
    assert (kept, problem.value) == ({"a.txt": b"abcd"}, "")
