import pytest

PIN = f'url = "https://example.invalid/hello-1.0.tar.gz", sha256 = "{"ab" * 32}"'


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ('url = "https://example.invalid/a.tar.gz"', "has no sha256, so it is not pinned"),
        ('url = "https://example.invalid/a.tar.gz", sha256 = "abc"', "all 64 hex digits"),
        ('git = "https://example.invalid/a", tag = "v1"', "has no commit"),
        ('git = "https://example.invalid/a", commit = "main"', "all 40 hex digits"),
        ('pypi = "a-1.tar.gz"', "has no sha256"),
        (f'{PIN}, git = "x"', "has git and url"),
        (f'{PIN}, tag = "v1"', "`tag` means nothing"),
        (f'{PIN}, into = "../x"', "leaves its folder"),
        (f"{PIN}, into = 'C:\\x'", "leaves its folder"),
        (PIN.replace("sha256", "sha265"), "Did you mean 'sha256'?"),
    ],
)
def test_a_bad_source_is_refused_when_the_recipe_is_read(project, source, said):
    project.recipe(source)
    message = project.fails("plan:hello")
    assert said in message
    assert 'recipe.toml: versions."1.0".sources[0]' in message


@pytest.mark.parametrize(
    ("top", "said"),
    [
        ("build_requires = []", "Did you mean 'build-requires'?"),
        ('build = "cmkae"', "Did you mean 'cmake'?"),
        ("summary = 3", "Expected `str`, got `int`"),
        ("summary = “x”", "straight quotes"),
        ("options = { X = '{sorce}' }", "Did you mean 'source'?"),
        ("options = { 'a b)' = 1 }", "matching regex"),
        ('variants = ["shared", "static"]\n[[when]]\nvariant = "statik"', "Did you mean 'static'?"),
        ('[[when]]\ntoolchain = "clang"', "Did you mean 'clang-cl'?"),
        ('needs = [{ recipe = "hello" }]', "hello -> hello"),
        ('build-requires = ["cython"]', "doit pin:hello"),
        ("x = " + "[" * 5000 + "]" * 5000, "nested"),
        ("# " + "x" * 2**20, "larger than 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_key_names_its_fix(project, top, said):
    project.recipe(PIN, top=top)
    assert said in project.fails("plan:hello")


def test_an_unquoted_version_is_explained(project):
    project.write("recipes/hello/recipe.toml", f"[versions.1.0]\nsources = [{{ {PIN} }}]")
    assert '[versions."1.0"]' in project.fails("plan:hello")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
def test_a_recipe_as_windows_saves_it_gives_the_same_plan(project, encoding):
    path = project.recipe(f"{PIN}, into = 'a/b'", top='notes = ["é 测试"]')
    clean = project.ok("plan:hello", "--json").json
    text = path.read_text(encoding="utf-8").replace("ab" * 32, "AB" * 32).replace("a/b", "a\\b")
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    path.rename(path.with_name("Recipe.TOML"))
    assert project.ok("plan:Hello", "--json").json == clean


def test_a_legacy_code_page_is_not_guessed(project):
    project.write("recipes/hello/recipe.toml", '\nsummary = "é"'.encode("cp1252"))
    assert "line 2: byte 0xe9" in project.fails("plan:hello")


def test_blocks_merge_in_order_when_their_conditions_hold(project):
    top = """
        variants = ["shared", "static"]
        options = { A = 1, B = 1, C = 1 }
        notes = ["always"]
        [[when]]
        variant = "static"
        options = { B = true }
        notes = ["static"]
        [[when]]
        toolchain = "msvc"
        options = { C = "{version} {{version}} ${version}" }
    """
    project.recipe(PIN, "options = { A = 2 }", top=top)

    def chosen(*flags):
        plan = project.ok("plan:hello", "--json", *flags).json
        return [plan["options"][name] for name in "ABC"], plan["notes"], plan["wheel"].split("-")[1]

    assert chosen("--toolchain", "mingw-cross") == (["2", "1", "1"], ["always"], "1.0+mingw")
    assert chosen("--static", "--quick", "--toolchain", "clang-cl") == (
        ["2", "ON", "1.0 {version} ${version}"],
        ["always", "static"],
        "1.0+clangcl.static.quick",
    )


def test_the_default_version_is_the_highest_that_the_toolchain_can_build(project):
    more = f"""
        [versions."1.10"]
        sources = [{{ {PIN} }}]
        [versions."1.9"]
        sources = [{{ {PIN} }}]
        [[versions."2.0".when]]
        abi = "msvc"
        sources = [{{ {PIN} }}]
    """
    project.recipe(PIN, more)
    assert (
        project.ok("plan:hello", "--json", "--toolchain", "mingw-cross").json["version"] == "1.10"
    )
    assert project.ok("plan:hello", "--json", "--toolchain", "msvc").json["version"] == "2.0"
    assert "no sources for the mingw-cross" in project.fails(
        "plan:hello", "--version", "2.0", "--toolchain", "mingw-cross"
    )


def test_the_current_folder_overrides_a_recipe_and_adds_to_its_patches(project):
    project.write("patches/tvm-ffi/0.1.16/0099-mine.patch", "")
    patches = [patch["name"] for patch in project.ok("plan:tvm-ffi", "--json").json["patches"]]
    assert patches[0].startswith("0001") and patches[-1] == "0099-mine.patch"
    project.recipe(PIN, name="tvm-ffi", version="0.1.16")
    assert project.ok("plan:tvm-ffi", "--json").json["sources"][0]["sha256"] == "ab" * 32
