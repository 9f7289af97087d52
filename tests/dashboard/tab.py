"""Drives the dashboard as a person does: by the names and labels on the page."""

import re

from playwright.sync_api import expect


class Tab:
    def __init__(self, page, url):
        self.page, self.url, self.key = page, url, None
        self.errors, self.requested = [], []
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requested.append(request.url))

    def open(self, path=None):
        self.page.goto(f"{self.url}/#key={self.key}")
        self.shows("Start with a table")
        if path:
            self.page.goto(f"{self.url}/#/{path}")
            expect(self.page.locator("h1")).not_to_have_text("Start with a table")

    def sign_out(self):
        self.page.locator("#sign-out").dispatch_event("click")
        self.shows("Sign in")

    def shows(self, title):
        expect(self.page.locator("h1")).to_have_text(title)

    def fits_the_screen(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def find(self, role, name):
        return self.page.get_by_role(role, name=name, exact=True)

    def click(self, name):
        self.find("button", name).or_(self.find("link", name)).click()

    def pick(self, label, *names):
        for name in names:
            self.find("combobox", label).fill(name)
            self.find("combobox", label).press("Enter")

    def choose_file(self, name, text):
        file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
        self.page.locator("input[type=file]").set_input_files(file)

    def download(self, name):
        with self.page.expect_download() as saved:
            self.click(name)
        expect(self.page.get_by_text("Preparing the download…")).to_have_count(0)
        return saved.value.path()

    def tab_to(self, target):
        """Press Tab until the keyboard is on `target`."""
        expect(target).to_be_attached()
        for _ in range(30):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}.")

    def was_refused(self, status):
        """Take off the one line that Chromium itself logs for a refused request."""
        self.page.evaluate("0")  # Lets the console's lines arrive.
        (line,) = self.errors
        assert re.search(f"(status of |net::){status}", line)
        self.errors.clear()
