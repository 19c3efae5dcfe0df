"""The bound on the best rival's lead after each method, on the three hardest traffic-sign boxes."""

from common import main, reference, row, timed

import threshproof as tp
from threshproof.circuit.propagation import propagate
from threshproof.core.budget import Budget
from threshproof.network.table_bound import MarginTables, ever_tighter

SWEEPS = 60


def best_leads(claim):
    model, own = claim.compiled, claim.implied.winner
    region = claim.lower().possible.region
    intervals = propagate(region, {})
    states = region.stages.states(intervals.on, intervals.off)
    leads = [model.margin(rival, own)._replace(strict=False) for rival in model.rivals(own)]
    for groups, _ in ever_tighter(model, region, states, Budget(600)):
        tables = MarginTables(model, states, groups, leads)
        for _ in range(SWEEPS):
            tables.sweep()
        yield tables.bounds().max() // 1 * tables.block.units[0] / model.layers[-1].scale


def boxes():
    folder = reference("traffic-signs")
    [network] = folder.glob("onnx/3_30_30_*")
    row("image", "intervals", "tables", "with conflicts", "verdict", "checking its certificate")
    for image in (8258, 12375, 11379):
        [spec] = folder.glob(f"vnnlib/model_30_idx_{image}_eps_1.0*")
        found, check = tp.verify(network, vnnlib=spec, time_limit=5), ""
        if found.verdict == "proved":
            model = found.claim.model
            certificate = tp.certify(model, found)
            seconds, checked = timed(lambda m=model, c=certificate: tp.check(m, c), 0)
            check = f"{seconds:.1f} s, status {checked.status}"
        row(image, *(f"{lead:+.0f}" for lead in best_leads(found.claim)), found.verdict, check)


if __name__ == "__main__":
    main(boxes)
