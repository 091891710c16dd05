"""Headless Chromium, for the trace page."""

import os
import shutil

import pytest
lazy from selenium import webdriver
lazy from selenium.webdriver import Keys
lazy from selenium.webdriver.support.wait import WebDriverWait

_OFFLINE_FLAGS = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run")


def start_browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("--headless=new", "--window-size=1280,720", *_OFFLINE_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def assert_no_errors(driver):
    """The page's policy forbids every request, so one would be an error too."""
    assert [entry["message"] for entry in driver.get_log("browser")] == []


class Page:
    def __init__(self, driver, path, address=""):
        self.driver = driver
        driver.get("about:blank")
        driver.get(path.as_uri() + address)
        self._wait_until_ready()

    def _wait_until_ready(self):
        self.wait_until(lambda: self.get_texts("body.ready h1") or assert_no_errors(self.driver))

    def wait_until(self, condition):
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: condition())

    def reload(self):
        self.driver.refresh()
        self._wait_until_ready()

    def evaluate_all(self, selector, expression):
        script = f"return Array.from(document.querySelectorAll(arguments[0]), (each) => {expression})"
        return self.driver.execute_script(script, selector)

    def get_texts(self, selector):
        return self.evaluate_all(selector, "each.textContent")

    def text(self, selector):
        (text,) = self.get_texts(selector)
        return text

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def press(self, *keys):
        """Send `keys`, each a character or a key name such as RIGHT."""
        self.type_into("body", *keys)

    def type_into(self, selector, *keys):
        self.driver.find_element("css selector", selector).send_keys(*(getattr(Keys, key, key) for key in keys))
