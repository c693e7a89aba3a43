"""swaynet demo: the main job of both papers."""

import click

from swaynet.cli.run import figures_option, run_scenario, seed_option


@click.command()
@seed_option
@figures_option
def demo(**options: object) -> None:
    """Simulate, observe, infer and compare with the truth, for beliefs and for opinions."""
    click.echo("The first run compiles its loops, and so takes longer than later ones.", err=True)
    for name in "majority", "topology-gaussian", "polarization", "recovery":
        run_scenario(name, **options)
        click.echo()
    click.echo("Next: `swaynet run` lists all scenarios; `swaynet serve` animates them.", err=True)
