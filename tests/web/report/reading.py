"""Reading a built page without a browser."""

import html
import re
from urllib.parse import unquote


def text_of(page, element_id=None):
    """The words of the whole page, or from an element to the end of its section."""
    source = re.sub(r"<(style|script)\b.*?</\1>", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    source = source.replace("<wbr>", "")
    if element_id:
        source = re.search(rf'id="{element_id}"[^>]*>(.*?)</section>', source, flags=re.DOTALL)[1]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", source)).split())


def tags_of(page):
    """By task id."""
    rows = re.findall(
        r'data-task="([^"]*)" data-task-id="[^"]*" data-tags="([^"]*)"', page.read_text(encoding="utf-8")
    )
    return {html.unescape(task_id): set(tags.split()) for task_id, tags in rows}


def videos_of(page):
    sources = re.findall(r'<video [^>]*data-src="([^"]*)"', page.read_text(encoding="utf-8"))
    return [(page.parent / unquote(source)).resolve() for source in sources]
