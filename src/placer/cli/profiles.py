"""`placer profiles`."""

from typing import Annotated

from typer import Argument, Option

from placer import loader
from placer.core.errors import PlacerError
from placer.profile.schema import schema as profile_schema
from placer.report import patches, streams


def command(
    name: Annotated[str | None, Argument(metavar="[NAME]", autocompletion=loader.bundled, show_default=False)] = None,
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of a profile.")] = False,
) -> None:
    """List the bundled profiles, or print one.

    \b
    Example:
      placer profiles wallaroo > placer.yaml
    """
    if schema and name:
        raise PlacerError("--schema is the same for every profile; drop the name")
    if schema:
        streams.emit(patches.as_json(profile_schema()))
    elif name:
        streams.emit(loader.bundled_source(name).raw)
    else:
        titles = {each: loader.bundled_source(each).text.partition("\n")[0] for each in loader.bundled()}
        width = max(map(len, titles))
        streams.emit("".join(f"{each:{width}}  {title.lstrip('# ')}\n" for each, title in titles.items()))
