"""`placer images`."""

from typing import Annotated, Literal

from msgspec.structs import replace
from typer import Option

from placer.cli import options as opt
from placer.cli.inputs import InputFlags
from placer.cluster import NO_CLUSTER
from placer.core.errors import Failures, PlacerError
from placer.core.findings import Finding
from placer.core.words import count
from placer.oci import references
from placer.oci.lock import Lock
from placer.oci.references import Image, LookupFailed
from placer.oci.resolver import Resolver
from placer.pipeline import images
from placer.pipeline.registry import Purpose
from placer.report import images as report
from placer.report import patches, streams
from placer.report.progress import Bar


def command(
    paths: opt.Paths = None,
    profiles: opt.Profiles = None,
    charts: opt.Charts = None,
    helmfiles: opt.Helmfiles = None,
    environment: opt.Environment = None,
    lock: Annotated[bool, Option("--lock", help="Add the images that placer.lock lacks to it.")] = False,
    refresh: Annotated[
        bool, Option("--refresh", help="Ask the registries again, past the lock and the cache.")
    ] = False,
    output: Annotated[Literal["text", "json"], opt.output("The format of the list.")] = "text",
    offline: opt.Offline = False,
    on_unknown_image: opt.OnUnknownImage = "fail",
    ca_file: opt.CaFile = None,
    insecure: opt.Insecure = None,
    timeout: opt.Timeout = 30,
    quiet: opt.Quiet = False,
    _verbose: opt.IgnoredVerbose = False,
) -> None:
    """List the architectures of each image, and lock them for offline use.

    \b
    Example:
      placer images --lock k8s/
    """
    if offline and refresh:
        raise PlacerError("--refresh asks the registries and --offline forbids it; drop one")
    profile = opt.load_profile(profiles, is_optional=True)
    given = InputFlags(paths, None, charts, None, False, helmfiles, environment)
    inventory, notes = given.open(NO_CLUSTER, profile, Purpose.FILES)
    used = images.named(inventory, profile, notes)
    settings = replace(opt.registries(offline, on_unknown_image, ca_file, insecure, timeout), refresh=refresh)
    resolver = Resolver(Lock(images.lock_path(profile)), settings)
    with Bar("Looking up images") as bar:
        answers = resolver.resolve(used, bar.update)
    errors = [
        images.failure(name, each, used[name]) for name, each in answers.items() if isinstance(each, LookupFailed)
    ]
    if errors and not settings.skip_unknown:
        raise Failures(sorted(errors, key=lambda error: error.where))
    notes += (Finding.warning(error.message, error.where) for error in errors)
    found = {str(references.parse(name)): each for name, each in answers.items() if isinstance(each, Image)}
    if lock:
        state = "updated" if resolver.lock.save(found) else "up to date"
        notes.append(Finding(f"{resolver.lock.path} is {state}, with {count(len(resolver.lock.images), 'image')}"))
    elif moved := [name for name, each in found.items() if resolver.lock.images.get(name, each) != each]:
        message = f"{resolver.lock.path} is out of date for {count(len(moved), 'image')}; add --lock to update it"
        notes.append(Finding.warning(message))
    streams.emit(patches.as_json(report.document(answers)) if output == "json" else report.table(answers))
    opt.tell(notes, quiet=quiet)
