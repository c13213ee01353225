"""The options that several commands share. Each group becomes one argument:

@click.command()
@target_options  # passes `target` and `settings`
@output_options  # passes `output`
@gate_options  # passes `gate`
def command(target: Target, settings: Settings, output: Output, gate: Gate) -> None:
    finish(run(work(target, settings, gate.rules())), output, gate)
"""
