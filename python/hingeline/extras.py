"""The libraries that only an extra of the package installs."""

from importlib import import_module


def require(extra: str, *modules: str) -> None:
    """Import an extra's modules, or say how to install them."""
    for module in modules:
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"hingeline.{extra} needs {error.name or module}, which is not installed. "
                f'Run: pip install "hingeline[{extra}]"',
                name=error.name,
            ) from error
