// The editor's controls. Names, notes and messages only ever enter the page as text.

const LAYOUT = `
<div class="lya-row">
  <span class="lya-group"><button data-part="previous" title="Previous object (p)" aria-label="Previous object">‹</button><button
    data-part="next" title="Next object (n)" aria-label="Next object">›</button></span>
  <b data-part="name"></b> <span data-part="simulated" class="lya-pill" hidden>simulated</span>
  <button data-part="state" class="lya-pill" title="Withdraw the verdict (q)"></button>
  <label>z <input data-part="z" type="text" inputmode="decimal" aria-label="Redshift" title="Redshift (z)"></label>
  <label title="Broad absorption lines, which keep it out of the library (b)"><input data-part="bal" type="checkbox"> BAL</label>
  <label title="No emission lines (B)"><input data-part="bl_lac" type="checkbox"> BL Lac</label>
  <span data-part="status" class="lya-end" role="status"></span>
  <button data-part="reject" title="Reject and go on (x)">Reject</button>
  <button data-part="accept" title="Accept and go on (y)" class="lya-primary">Accept</button>
</div>
<div data-part="dead" class="lya-banner lya-bad" role="alert" hidden></div>
<div data-part="problem" class="lya-banner lya-bad" role="alert" hidden><span data-part="problem-text"></span>
  <button data-part="save">Try again</button><button data-part="keep_mine">Keep mine</button>
  <button data-part="take_saved">Load theirs</button></div>
<div data-part="question" class="lya-banner" role="alert" hidden><span data-part="question-text"></span>
  <button data-part="replace" data-always>Replace them</button><button data-part="keep" data-always>Keep these</button></div>
<div data-part="notices" class="lya-banner" hidden><span data-part="notices-text"></span>
  <button data-part="dismiss" data-always>Dismiss</button></div>
<div data-part="binder" class="lya-banner" hidden></div>
<div class="lya-body">
  <div class="lya-queue">
    <input data-part="search" type="text" placeholder="Find (/)" aria-label="Find an object" data-always>
    <select data-part="filter" aria-label="Which objects" data-always></select>
    <select data-part="order" aria-label="Order" data-always></select>
    <div data-part="queue" role="listbox" aria-label="Objects"></div>
    <button data-part="undecided" title="Next undecided object (N)">Next undecided</button>
    <div data-part="progress" class="lya-quiet"></div>
  </div>
  <div class="lya-work">
    <div class="lya-row">
      <span data-part="tools" class="lya-group"></span>
      <span class="lya-group"><button data-part="undo" title="Undo, in any object (u)">Undo</button><button
        data-part="redo" title="Redo (r)">Redo</button></span>
      <button data-part="reset" title="Back to the first guess (R)">Reset</button>
      <span class="lya-group lya-end"><button data-part="full" title="Fill the window (f)" data-always>Full window</button><button
        data-part="toggle-help" title="Keys and mouse (?)" aria-label="Help" data-always>?</button></span>
    </div>
    <div class="lya-row">
      <select data-part="panel" aria-label="Panel" title="Space steps through the panels"></select>
      <button data-part="doubt" title="The next place that needs a look (g)">Next doubt</button>
      <span data-part="layers" class="lya-group"></span>
      <label class="lya-end" title="Smooth more (S), not at all (U), or to suit the zoom (0)">Smooth
        <input data-part="smoothing" type="range" min="-1" max="51" step="2"><span data-part="smoothed"></span></label>
    </div>
    <div data-part="advice" class="lya-banner" hidden></div>
    <div class="lya-plot">
      <canvas data-part="canvas" aria-label="Spectrum and continuum"></canvas>
      <div data-part="empty" class="lya-empty" hidden></div>
      <div data-part="message" class="lya-message" role="alert" hidden></div>
    </div>
    <div class="lya-row lya-quiet"><span data-part="hint"></span><span data-part="readout" class="lya-end"></span></div>
  </div>
  <div data-part="help" class="lya-help" hidden><div data-part="keys"></div>
    <p>Click the plot, then scroll to zoom (Shift: in flux). Drag in the bottom strip to choose a range; its orange marks are
    the doubtful places. Double-click a knot to snap it to the median. Labels: purple, the quasar's emission; red, the Milky
    Way's absorption; green, airglow. Around 1216 Å the continuum should pass above the Milky Way's trough and its wings.</p></div>
</div>
<div class="lya-row">
  <input data-part="note" type="text" maxlength="10000" placeholder="Note on this object (t)" class="lya-grow">
  <span class="lya-group"><button
    data-part="export_fits" title="Download this object's flux, error, mask and continuum">FITS</button><button
    data-part="export_figure" title="Download this object's spectrum and continuum as a figure for a paper">PDF</button><button
    data-part="export_knots" title="Download a linetools knots file">Knots out</button><button
    data-part="import_knots" title="Use a linetools knots file">Knots in</button></span>
  <span class="lya-group"><button data-part="download" title="One small file, which Restore takes" data-always>Download all fits</button><button
    data-part="restore" title="Bring back downloaded fits" data-always>Restore</button></span>
  <button data-part="export_all" title="One zip file: every FITS and knots file, the verdicts and the library (E)">Export all</button>
</div>`;

function element(tag, properties) { return Object.assign(document.createElement(tag), properties); }

// How a person likes to look at things outlives the page and the kernel. A browser may forbid keeping it.
const PREFERENCES = "lyatoolkit-editor";

function recallPreferences() {
  try {
    return JSON.parse(localStorage.getItem(PREFERENCES)) ?? {};
  } catch {
    return {};
  }
}

function keepPreference(name, value) {
  try {
    localStorage.setItem(PREFERENCES, JSON.stringify({ ...recallPreferences(), [name]: value }));
  } catch {}
}
