import functools

import pytest
from support import browser


@pytest.fixture(scope="session")
def chromium():
    driver = browser.start_browser()
    yield driver
    driver.quit()


@pytest.fixture
def page_file(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture
def open_page(chromium, page_file):
    yield functools.partial(browser.Page, chromium, page_file)
    browser.assert_no_errors(chromium)
