"""The operators, by the names that hypotheses give. Each turns a file's content into its ablated form."""

from knockout.agents.coder.operators import arguments, configuration, expressions, flags, replacements, steps
from knockout.agents.coder.operators.editing import Operator

OPERATORS: dict[str, Operator] = {
    "skip-call": expressions.keep_part,
    "drop-term": expressions.keep_part,
    "drop-loss-term": expressions.keep_part,
    "open-gate": expressions.keep_part,
    "set-value": expressions.set_value,
    "add-keyword": expressions.add_keyword,
    "zero-part": expressions.zero_part,
    "mean-part": replacements.mean_part,
    "noise-part": replacements.noise_part,
    "halve-kept": replacements.halve_kept,
    "freeze": replacements.freeze,
    "scale": replacements.scale,
    "no-edges": expressions.no_edges,
    "uniform-attention": expressions.uniform_attention,
    "constant-rate": expressions.constant_rate,
    "remove-step": steps.remove_step,
    "override-argument": arguments.override_argument,
    "add-arguments": flags.add_arguments,
    "set-configuration": configuration.set_configuration,
}
