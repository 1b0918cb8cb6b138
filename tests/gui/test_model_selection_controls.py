"""The controls for the model family, its formula and its parameter constraints."""

from PySide6.QtWidgets import QComboBox, QLineEdit

from engine.models.settings import ParameterConstraint
from tests.support.factories import with_fixed_degree


def select_family(driver, family_name):
    driver.select_tabs("Degree sweep")
    driver.select_option("Curve", family_name)


def constrain_dose_response(driver):
    """Select the 4PL family, fix `bottom` at 0 and give `hill` a lower bound of 0.5."""
    select_family(driver, "4PL dose–response")
    driver.click_button("Parameters and rivals")
    driver.enter_text("Fixed: bottom", "0")
    driver.enter_text("From: hill", "0.5")


def test_selected_family_is_illustrated(driver):
    select_family(driver, "4PL dose–response")
    combo_box = driver.find_widget(QComboBox, "Curve")
    assert not combo_box.itemIcon(combo_box.currentIndex()).isNull()
    assert "(ec50/x)^hill" in driver.visible_text


def test_parameter_fields_update_model_settings(driver):
    constrain_dose_response(driver)
    driver.enter_text("ECx", "10, 90%")
    model_settings = driver.controller.project.model
    assert model_settings.constraints == (
        ParameterConstraint("bottom", fixed_value=0),
        ParameterConstraint("hill", lower_bound=0.5),
    )
    assert (model_settings.family_key, model_settings.ecx_percentages) == ("4pl", (10, 90))


def test_upper_bound_below_lower_bound_is_rejected(driver):
    constrain_dose_response(driver)
    expected = driver.controller.project.model
    driver.enter_text("To: hill", "0.1")
    assert "below its upper bound" in driver.notification_text
    assert driver.controller.project.model == expected


def test_changing_family_clears_constraints(driver):
    constrain_dose_response(driver)
    # The field keeps this rejected text, which must not appear under the next family's parameter.
    driver.enter_text("To: hill", "0.1")
    driver.select_option("Curve", "Exponential")
    assert not driver.controller.project.model.constraints
    assert not driver.find_widget(QLineEdit, "To: origin").text()

    driver.trigger_action("Undo")
    assert driver.find_widget(QLineEdit, "Fixed: bottom").text() == "0"


def test_formula_is_parsed_while_typing(driver):
    select_family(driver, "Own formula")
    line_edit = driver.find_widget(QLineEdit, "Formula")
    line_edit.insert("a*exp(-k*")
    assert "ends where" in driver.visible_text
    line_edit.insert("x) + c")
    assert "Parameters: a, k, c" in driver.visible_text
    assert not driver.controller.project.model.formula


def test_removing_parameter_from_formula_removes_its_constraint(driver):
    select_family(driver, "Own formula")
    driver.enter_text("Formula", "a*exp(-k*x) + c")
    driver.click_button("Parameters and rivals")
    driver.enter_text("Fixed: c", "1")
    driver.enter_text("Start: k", "2")
    driver.enter_text("Formula", "a*exp(-k*x)")
    assert driver.controller.project.model.constraints == (ParameterConstraint("k", initial_value=2),)


def test_fixed_degree_is_cleared_only_by_family_change(driver):
    driver.select_tabs("Degree sweep")
    driver.controller.apply_edit("Choose", lambda project: with_fixed_degree(project, 4))
    driver.click_button("Parameters and rivals")
    driver.check_item("Always compare with", "Sine")
    assert driver.controller.project.model.extra_family_keys == ("sine",)
    assert driver.controller.project.selection.degree == 4

    driver.select_option("Curve", "Spline")
    assert driver.controller.project.selection.degree is None
