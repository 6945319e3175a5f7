"""Builds the chart runtime, so that it is in every install and not in version control."""

from pathlib import Path

import vl_convert
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RUNTIME = "src/fitproof/report/assets/vega.js"
NOTICES = "src/fitproof/report/assets/NOTICES.txt"


class ChartRuntime(BuildHookInterface):
    def initialize(self, version, build_data):
        """Write into the source tree, where an editable install finds it too."""
        root = Path(self.root)
        bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
        notices = (root / NOTICES).read_text(encoding="utf-8").replace("*/", "* /")
        script = f"/*!\n{notices}*/\n(() => {{\n{bundle}\n}})();\n"  # the bundle leaks globals
        (root / RUNTIME).write_text(script, encoding="utf-8")
        build_data["artifacts"].append(RUNTIME)
