"""Several pages under one address."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

import solara

from swaynet.visualization.dashboard.page import STYLE, Dashboard, in_gallery


@solara.component
def Gallery(pages: Mapping[str, Any]) -> Any:
    """Show one of several dashboards, by name. ``?scenario=NAME`` in the address chooses it."""
    router = solara.use_router()
    unrouted, set_unrouted = solara.use_state("")  # A notebook has no address to keep it in.
    search = router.search or unrouted
    name = dict(parse_qsl(search)).get("scenario", next(iter(pages)))
    name = name if name in pages else name.replace("_", "-")

    def choose(chosen: str) -> None:
        query = urlencode({"scenario": chosen})
        if router.routes:
            router.push(f"/?{query}")
        else:
            set_unrouted(query)

    options: dict[str, Any] = {"dense": True, "outlined": True, "hide_details": True}
    menu = solara.v.Select(
        label="Scenario",
        items=[*pages],
        v_model=name,
        on_v_model=choose,
        menu_props={"maxHeight": 640},
        **options,
    )
    in_gallery.provide((name, menu))
    if name in pages:
        return solara.Div(children=[solara.Div(children=[pages[name]]).key(search)])
    with solara.Div(classes=["swaynet-lost", "swaynet-stack"]) as lost:
        solara.Style(STYLE)
        solara.Text(f'There is no scenario "{name}". Choose one:', classes=["swaynet-message"])
        for known in pages:
            solara.Link(f"/?{urlencode({'scenario': known})}", children=[solara.Text(known)])
    return lost


def is_dashboard(page: Any) -> bool:
    """Return whether a page is a `Dashboard`, and so can stand in a gallery."""
    return getattr(page, "component", None) is Dashboard
