import re

import pytest
from support.binaries import wheel

pytestmark = pytest.mark.builds


def test_the_real_source_becomes_a_smoke_tested_wheel(project):
    manifest = project.ok("build:tvm-ffi", "--json").json
    assert project.artifacts[1].name == "apache_tvm_ffi-0.1.16+mingw-cp312-cp312-win_amd64.whl"
    assert manifest["compile"]["steps"] > 30
    assert manifest["checks"]["audit"]["findings"] == []
    assert [test["result"] for test in manifest["checks"]["smoke"]["tests"]] == ["passed"] * 6


def test_the_real_source_passes_a_rehearsal(project):
    manifest = project.ok("rehearse:tvm-ffi", "--json").json
    assert manifest["wheel"]["name"].startswith("apache_tvm_ffi-0.1.16+clangcl.rehearsal-cp312")
    commands = next(project.work.glob("rehearsal/ww/tvm-ffi-*/t/b/build.ninja")).read_text()
    assert "/bigobj" in commands and not re.search(r"/Zi\b|/DEBUG\b", commands)
    assert "vcruntime140.dll" in manifest["wheel"]["vendored"]
    assert manifest["checks"]["audit"]["findings"] == []
    assert [test["result"] for test in manifest["checks"]["smoke"]["tests"]] == ["passed"] * 6


def test_its_smoke_tests_fail_on_an_empty_wheel(project):
    empty = wheel(
        project.folder,
        {"tvm_ffi/__init__.py": ""},
        "apache_tvm_ffi-0.1.16-cp312-cp312-win_amd64.whl",
    )
    assert "no attribute 'get_global_func'" in project.fails("smoke:tvm-ffi", "--wheel", empty)
