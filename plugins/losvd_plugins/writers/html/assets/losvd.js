// The selected bin's LOSVD and, for a decomposition, those of its two components.

const MAX_OVERLAID = 30;

function addLosvd() {
  // Unrelated spectra share their axes, and the others show faintly, so that they can be compared.
  const others =
    areUnrelated && BINS <= MAX_OVERLAID
      ? [...heldBins].filter(hasStars).map((number) => unpack(data.losvd, places[number]))
      : [];
  const { velocity } = data;
  let curves = unpack(data.losvd, 0);

  // The axis that all bins share can be far wider than the range that holds any light.
  function whole() {
    const high98 = curves[4];
    const shown = others.length ? others.map(([mean]) => mean) : [high98];
    const withLight = shown.flatMap((light) => {
      const least = 0.002 * extent(light)[1];
      return velocity.filter((_, n) => [-1, 0, 1].some((side) => light[n + side] > least));
    });
    return [padded(extent(withLight), 0.02)];
  }

  function draw() {
    const [mean, low68, high68, low98, high98, ...parts] = curves;
    const seen = data.withSeeing ? parts.shift() : [];
    const top = extent([
      ...high98,
      ...seen,
      ...parts.flat(),
      ...others.flatMap((one) => one[0]),
    ])[1];
    chart.axes(
      chart.view[0],
      [0, 1.05 * top],
      "Velocity (km/s)",
      "Fraction of the light per 100 km/s",
    );
    for (const [other] of others) chart.line("other", velocity, other);
    chart.band("band98", velocity, low98, high98);
    chart.band("band68", velocity, low68, high68);
    chart.line("mean", velocity, mean);
    if (data.withSeeing) chart.line("seen", velocity, seen);
    for (const n of parts.length ? [0, 1] : []) {
      chart.band(`spread component${n + 1}`, velocity, parts[2 + n], parts[4 + n]);
      chart.line(`curve component${n + 1}`, velocity, parts[n]);
    }
  }

  function describe(x) {
    const n = clamp(
      Math.round((x - velocity[0]) / (velocity[1] - velocity[0])),
      0,
      velocity.length - 1,
    );
    const [mean, low, high] = curves.map((curve) => curve[n].toFixed(3));
    return `${velocity[n].toFixed(0)} km/s: ${mean}, with 68% from ${low} to ${high}`;
  }

  const chart = new Chart(byId("losvd"), "losvd", "LOSVD", {
    key: "velocity",
    takesWheel: true,
    whole,
    draw,
    describe,
  });
  watch(["bin", "velocity"], () => {
    if (places[chosenBin()] < 0) return;
    curves = unpack(data.losvd, places[chosenBin()]);
    // Without stars, what was sampled is only the prior.
    byId("losvd").hidden = byId("losvd-help").hidden = !hasStars(chosenBin());
    chart.redraw();
  });
  byId("losvd-help").textContent = [
    "The LOSVD is the posterior mean, with its central 68% and 98% bands.",
    data.withSeeing ? "It is corrected for seeing; the dashed line is as observed." : "",
    curves.length > 6 ? "The two components have 1σ bands." : "",
    others.length ? "Those of the other spectra are grey." : "",
    "Each error is half of the 16-84% range.",
  ].join(" ");
}
