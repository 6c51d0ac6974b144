def press(page, name, role="button", within=None):
    with page.expect_navigation():
        (within or page).get_by_role(role, name=name, exact=True).first.click()
