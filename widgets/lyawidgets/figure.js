// Tells the kernel each time a figure comes on screen, once the page has Bokeh to draw it with.
export default {
  render({ model }) {
    const ready = () => model.send({ event: "shown" });
    const load = (message) => {
      if (!window.Bokeh) {
        const script = document.createElement("script");
        script.textContent = message.bokeh;
        document.head.append(script);
      }
      ready();
    };
    model.on("msg:custom", load);
    if (window.Bokeh) ready();
    else model.send({ event: "no bokeh" });
    return () => model.off("msg:custom", load);
  },
};
