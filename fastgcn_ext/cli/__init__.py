"""The `fastgcn` command: argument parsing and printing only.

A command imports what does its work inside its function, so that no command pays for another's
libraries. It reports a user's mistake by raising one of `USER_ERRORS`.
"""

import re
import warnings
from collections.abc import Sequence

import typer

from fastgcn_ext.cli.bench import bench
from fastgcn_ext.cli.info import info
from fastgcn_ext.cli.partition import partition
from fastgcn_ext.cli.profile import profile
from fastgcn_ext.cli.train import train

USER_ERRORS = (ValueError, OSError, MemoryError, ModuleNotFoundError)

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(train)
app.command()(partition)
app.command()(bench)
app.command()(profile)
app.command()(info)


@app.callback(invoke_without_command=True)
def root(context: typer.Context) -> None:
    """Fast GCN and ChebNet layers for PyTorch."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main(args: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return app(args, prog_name="fastgcn", standalone_mode=False) or 0
    except typer.TyperException as error:
        message, status = error.format_message(), error.exit_code
    except USER_ERRORS as error:
        message, status = _describe(error), 1
    except RuntimeError as error:  # how torch says that it is out of memory
        if not re.search("allocate memory|out of memory", str(error)):
            raise
        message, status = f"not enough memory ({str(error).splitlines()[0]})", 1
    typer.echo(f"fastgcn: error: {message}", err=True)
    return status


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or ("not enough memory" if isinstance(error, MemoryError) else repr(error))


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    typer.echo(f"fastgcn: warning: {message}", err=True)
