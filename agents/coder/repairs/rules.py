"""Every rule, in the order tried."""

from collections.abc import Callable, Iterable

from knockout.agents.coder.repairs import (
    data,
    devices,
    downloads,
    drift,
    endless,
    environment,
    imports,
    interaction,
    paths,
    python2,
    stale,
)
from knockout.agents.coder.repairs.case import Case, Fix, Rule

# Each knows its error. The environment comes before patches to the code.
RULES: tuple[Rule, ...] = (
    paths.windows_script,
    paths.misplaced_script,
    imports.local_module,
    imports.own_version,
    environment.undeclared_module,
    environment.older_library,
    drift.renamed,
    drift.changed_default,
    drift.library_checkpoint,
    drift.removed_keyword,
    drift.number_for_tensor,
    drift.abstract_collections,
    drift.frame_append,
    python2.python_2,
    imports.unused_import,
    imports.moved_module,
    imports.name_without_import,
    devices.absent_gpu,
    devices.absent_gpu_number,
    paths.mounted_output,
    paths.wrong_folder,
    paths.output_folder,
    paths.existing_folder,
    data.packed_data,
    paths.foreign_path,
    data.unprepared_data,
    downloads.needless_download,
    interaction.prompt,
    interaction.screen,
    interaction.tracker,
)

# For errors that no rule knows, and that neither a missing resource nor a smoke run's cuts explain.
LAST_RESORTS: tuple[Rule, ...] = (interaction.broken_figure, environment.other_versions)

# For a smoke run that did not fail.
REVIEWS: tuple[Callable[[Case], Iterable[Fix]], ...] = (
    stale.borrowed_checkpoint,
    stale.stale_outputs,
    downloads.unnoticed_download,
    endless.endless_training,
)
