from support import sources


def test_a_wheel_can_require_a_need_that_no_index_has(project):
    project.recipe(sources.PLAIN, name="base", top='build = "cmake"\ndistribution = "Our_Base"')
    needs = 'needs = [{ recipe = "base", imported = true }]\nrequires = ["our-base>=1"]'
    project.recipe(sources.PLAIN, top=f'build = "cmake"\n{needs}')
    assert "base 1.0" in project.ok("plan:hello").out
    project.recipe(sources.PLAIN, top=f'build = "cmake"\n{needs}\nsmoke-requires = ["six"]')
    assert "hello asks for six, which" in project.fails("plan:hello")
