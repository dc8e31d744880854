import importlib
import pkgutil


def collect_cases(package):
    """The functions named case_* in a package's modules, by the rest of their names."""
    return {
        name.removeprefix("case_"): make
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
        for name, make in vars(importlib.import_module(f"{package}.{module.name}")).items()
        if name.startswith("case_")
    }
