from stevo_plugin.voting.routing import Router


def send(router, video, *, limit=4, now=0.0):
    server = router.free_server(video, limit, now)
    if server is not None:
        router.start(server, video)
    return server


def test_a_new_video_goes_to_the_least_busy_server_and_its_calls_wait_for_that_one():
    router = Router(2)
    assert [send(router, video) for video in "aaab"] == [0, 0, None, 1]
    assert send(router, "c") == 1
    assert send(router, "d") is None
    router.finish(0)
    assert [send(router, video) for video in "ba"] == [None, 0]


def test_a_server_that_failed_loses_its_videos_rests_and_is_tried_with_one_call():
    router = Router(2)
    assert send(router, "a") == 0
    router.finish(0)
    router.failed(0, now=0)
    assert [send(router, video, now=0.5) for video in "abc"] == [1, 1, 1]
    assert [send(router, video, now=2) for video in "dd"] == [0, 1]
    router.finish(0)
    router.failed(0, now=2)
    assert send(router, "e", now=3.5) is None
    assert send(router, "e", now=4) == 0
    router.finish(0)
    router.answered(0)
    assert [send(router, video, now=4) for video in "fff"] == [0, 0, None]


def test_when_all_have_failed_they_are_tried_in_turn():
    router = Router(2)
    router.failed(1, now=0)
    router.failed(0, now=0.1)
    assert send(router, "a", now=0.2) == 1
    router.failed(1, now=0.3)
    assert send(router, "a", now=0.4) == 0
