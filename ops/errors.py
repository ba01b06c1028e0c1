"""Endings that the user is told about in one message, with the exit status of each."""

import click

EXIT_STATUS = {"finished": 0, "failed": 1, "blocked": 3, "interrupted": 130}


class Failed(click.ClickException):
    exit_code = 1


class WrongUsage(click.ClickException):
    exit_code = 2


class Blocked(click.ClickException):
    exit_code = 3
