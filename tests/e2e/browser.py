"""Headless Chromium, which can reach nothing but 127.0.0.1."""
import contextlib
import os

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from harness import until

FLAGS = ["--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
SCREENSHOTS = os.environ.get("REHOME_TEST_SCREENSHOTS")  # A folder to keep them in.


class Browser:
    def __init__(self, ports):
        options = webdriver.ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in FLAGS:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver", port=ports.take()),
                                       options=options)

    def close(self):
        self.driver.quit()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def emulate(self, width=1200, height=900, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1,
                                     "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def texts(self, selector):
        """Of what is visible."""
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".filter(each => each.checkVisibility()).map(each => each.innerText)", selector)

    def await_text(self, selector, words):
        until(lambda: words in "\n".join(self.texts(selector)), f"'{words}' in {selector}")

    def click(self, selector):
        def has_clicked():
            with contextlib.suppress(StaleElementReferenceException):
                for element in self.driver.find_elements(By.CSS_SELECTOR, selector):
                    if element.is_displayed():
                        element.click()
                        return True

        until(has_clicked, selector)

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def focused(self):
        return self.run("return document.activeElement.id")

    def tab_to(self, name):
        until(lambda: self.texts(f"[id='{name}']"), name)
        for _ in range(80):
            if self.focused() == name:
                return
            self.press(Keys.TAB)
        raise AssertionError(f"Tab does not reach {name}")

    def log_in(self, url, token):
        self.driver.get(url)
        until(lambda: self.focused() == "token")
        self.press(token, Keys.ENTER)

    def complaints(self):
        """Errors of scripts, and what the policy has blocked. A request that is refused is neither."""
        return [each["message"] for each in self.driver.get_log("browser")
                if each["level"] == "SEVERE" and each["source"] != "network"]

    def photograph(self, name):
        if SCREENSHOTS:
            self.driver.save_screenshot(f"{SCREENSHOTS}/{name}.png")
