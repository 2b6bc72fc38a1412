"""The audit's check of `torch-stable-abi`."""

from winwheels.audit.package import Package
from winwheels.audit.torch_extensions import check_stable_abi
from winwheels.binary.model import Binary, Import


def test_only_a_cxx_name_from_torch_is_outside_the_stable_abi():
    package = Package("x-1", is_wheel=True)
    for member, dll, symbol in [
        ("stable.pyd", "torch_cpu.dll", "aoti_torch_get_numel"),
        ("runtime.pyd", "msvcp140.dll", "?_Xlength_error@std@@YAXPEBD@Z"),
        ("unstable.pyd", "c10.dll", "?warn@c10@@YAXAEBVWarning@1@@Z"),
    ]:
        imports = (Import(dll, (symbol,), delayed=False),)
        package.binaries[member] = Binary(kind="DLL", machine="x64", size=1, imports=imports)
    assert [(one.code, one.subject) for one in check_stable_abi(package)] == [
        ("torch-abi-symbol", "unstable.pyd")
    ]
