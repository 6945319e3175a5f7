"""A result's gates as JUnit XML, which CI systems show as tests."""

from xml.etree import ElementTree

from fitproof.results.gates import GATES, gates_in
from fitproof.results.phrases import printable
from fitproof.results.result import Result

_ELEMENTS = {
    "failed": "failure",
    "inconclusive": "failure",
    "error": "error",
    "waived": "skipped",
    "skipped": "skipped",
    "passed": "system-out",
}
_COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def to_junit(result: Result) -> str:
    gates = gates_in(GATES.read(result))
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="fitproof", tests=str(len(gates)))
    for gate in gates:
        names = {"classname": f"fitproof.{gate.code}", "name": printable(gate.name)}
        case = ElementTree.SubElement(suite, "testcase", names)
        outcome = ElementTree.SubElement(case, _ELEMENTS[gate.status])
        outcome.text = printable(gate.explanation)
        if gate.status != "passed":
            outcome.set("message", printable(f"{gate.status}: {gate.statement}"))
    for element, attribute in _COUNTS.items():
        suite.set(attribute, str(len(suite.findall(f"testcase/{element}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=False) + "\n"
