"""The manual's dialog, the links in the documentation, and the About dialog."""

import re

import pytest
from PySide6.QtCore import QPoint, QUrl
from PySide6.QtWidgets import QApplication

from engine import __version__
from gui.dialogs.help_dialogs import MANUAL_PAGES, ManualDialog, find_heading_blocks
from resources import MANUAL_DIRECTORY
from tests.support.gui_driver import run_event_loop
from tests.support.paths import REPOSITORY_ROOT

MARKDOWN_LINK_PATTERN = re.compile(r"\]\((?P<target>[^)#]*)#?(?P<anchor>[^)]*)\)")


@pytest.fixture
def manual_browser(driver):
    """Yield the text browser of the open manual."""
    driver.trigger_action("Manual")
    (dialog,) = driver.window.findChildren(ManualDialog)
    yield dialog.browser
    dialog.close()


def iterate_links():
    """Yield (source path, target path, anchor) for each link in the manual, the README and the changelog."""
    for source_path in [
        *MANUAL_DIRECTORY.glob("*.md"),
        REPOSITORY_ROOT / "README.md",
        REPOSITORY_ROOT / "CHANGELOG.md",
    ]:
        for target, anchor in MARKDOWN_LINK_PATTERN.findall(source_path.read_text(encoding="utf-8")):
            yield source_path, source_path.parent / target if target else source_path, anchor


def test_manual_lists_every_documentation_page():
    assert set(MANUAL_PAGES) == {path.name for path in MANUAL_DIRECTORY.glob("*.md")}


def test_link_targets_exist():
    for source_path, target_path, _ in iterate_links():
        assert target_path.exists(), source_path.name


def test_manual_links_stay_within_manual():
    for source_path, target_path, _ in iterate_links():
        if source_path.parent == MANUAL_DIRECTORY:
            assert target_path.suffix == ".png" or target_path.name in MANUAL_PAGES, source_path.name


def test_manual_opens_on_guide(manual_browser):
    assert "Degree sweep" in manual_browser.toPlainText()


def test_link_anchors_match_headings(manual_browser):
    for source_path, target_path, anchor in iterate_links():
        if anchor and target_path.name in MANUAL_PAGES:
            manual_browser.anchorClicked.emit(QUrl(f"{target_path.name}#{anchor}"))
            assert anchor in find_heading_blocks(manual_browser.document()), (source_path.name, target_path.name)


def test_link_scrolls_to_heading_in_fully_laid_out_page(manual_browser):
    manual_browser.anchorClicked.emit(QUrl("methods.md#bias-and-variance"))
    run_event_loop(100)
    assert manual_browser.cursorForPosition(QPoint(30, 8)).block().text() == "Bias and variance"
    document = manual_browser.document()
    assert document.pageCount()
    assert all(document.findBlockByNumber(index).layout().lineCount() for index in range(document.blockCount()))


def test_about_dialog_shows_version(driver):
    driver.trigger_action("About")
    assert f"Polysweep {__version__}" in driver.visible_text
    QApplication.activeModalWidget().close()
