// A button that requests a file from the kernel, and saves it as a browser download.
export default {
  /** @param {{model: any, el: HTMLElement}} view */
  render({ model, el }) {
    const button = document.createElement("button");
    button.className = "jupyter-widgets jupyter-button widget-button mod-primary";
    button.textContent = "Download my work";
    let isRequestPending = false; // Every view of this widget receives the response.
    button.onclick = () => {
      isRequestPending = true;
      model.send({});
    };
    /** @type {(message: {name: string}, buffers: DataView<ArrayBuffer>[]) => void} */
    const saveFile = (message, buffers) => {
      if (!isRequestPending) return;
      isRequestPending = false;
      const link = document.createElement("a");
      link.href = URL.createObjectURL(new Blob(buffers, { type: "application/zip" }));
      link.download = message.name;
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    };
    model.on("msg:custom", saveFile);
    el.append(button);
    return () => model.off("msg:custom", saveFile);
  },
};
