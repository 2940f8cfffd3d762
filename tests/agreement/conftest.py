from tests.web.review.conftest import folder

__all__ = ["folder"]
