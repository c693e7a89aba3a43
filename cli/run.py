"""swaynet run: one scenario."""

import inspect

import click

from swaynet.cli.options import INPUT_FILE, folder_option
from swaynet.scenarios import list_scenarios, load_scenario

seed_option = click.option("--seed", type=click.IntRange(min=0), help="Another random seed.")
figures_option = folder_option(
    "Save the figures in this folder, beside any earlier ones, instead of showing them."
)


@click.command()
@click.argument("scenario", required=False)
@seed_option
@figures_option
@click.option("--data", type=INPUT_FILE, help="For the Senate: Voteview's Sall_members.csv.")
@click.option("--source", is_flag=True, help="Print the scenario's script, to copy and change.")
def run(scenario: str | None, source: bool, **options: object) -> None:
    """Run a scenario, or list them all."""
    if scenario is None:
        summaries = list_scenarios()
        width = max(map(len, summaries))
        click.echo("\n".join(f"{name:{width}}  {summary}" for name, summary in summaries.items()))
    elif source:
        click.echo(inspect.getsource(load_scenario(scenario)), nl=False)
    else:
        run_scenario(scenario, **options)


def run_scenario(name: str, **options: object) -> None:
    """Print a scenario's summary, and run it with the options that are not None."""
    script = load_scenario(name)
    given = {option: value for option, value in options.items() if value is not None}
    for option in given.keys() - inspect.signature(script.main).parameters:
        raise ValueError(f"the scenario {name} takes no --{option}")
    click.secho(f"{name}: {str(script.__doc__).splitlines()[0]}\n", bold=True)
    script.main(**given)
