// Moves over a picture that is larger than its frame: by scrolling, dragging and zooming.
"use strict";

const [leastZoom, greatestZoom] = [0.05, 3];

function panAndZoom(frame, picture) {
  let [size, zoom] = [{ width: 1, height: 1 }, 1];

  const resize = () =>
    fill(
      picture,
      {
        viewBox: `0 0 ${size.width} ${size.height}`,
        width: size.width * zoom,
        height: size.height * zoom,
      },
      [],
    );

  function middle() {
    const { x, y } = frame.getBoundingClientRect();
    return { clientX: x + frame.clientWidth / 2, clientY: y + frame.clientHeight / 2 };
  }

  /** What is at the point stays there. */
  function zoomBy(factor, { clientX, clientY } = middle()) {
    const before = picture.getBoundingClientRect();
    const earlier = zoom;
    zoom = Math.max(leastZoom, Math.min(zoom * factor, greatestZoom));
    resize();
    const after = picture.getBoundingClientRect();
    const shift = (from, to, point) => to + ((point - from) * zoom) / earlier - point;
    frame.scrollBy(shift(before.x, after.x, clientX), shift(before.y, after.y, clientY));
  }

  frame.addEventListener(
    "wheel",
    (event) => {
      // A pinch on a touchpad comes as this too.
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoomBy(2 ** (-Math.max(-60, Math.min(event.deltaY, 60)) / 150), event);
    },
    { passive: false },
  );
  frame.addEventListener("pointerdown", (event) => {
    const isOnScrollbar =
      event.target === frame &&
      (event.offsetX >= frame.clientWidth || event.offsetY >= frame.clientHeight);
    if (event.pointerType === "mouse" && !isOnScrollbar && !event.target.closest(".box, .cell"))
      frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", ({ pointerId, movementX, movementY }) => {
    if (frame.hasPointerCapture(pointerId)) frame.scrollBy(-movementX, -movementY);
  });

  return {
    zoomBy,
    setSize(next) {
      size = next;
      resize();
    },
    fit() {
      const room = Math.min(frame.clientWidth / size.width, frame.clientHeight / size.height);
      zoomBy(Math.min(0.98 * room, 1) / zoom);
    },
    /** Scrolls so that the element is where `place`, its earlier rectangle, was. */
    keepAt(element, place) {
      const now = element.getBoundingClientRect();
      frame.scrollBy(now.x + now.width / 2 - place.x - place.width / 2, now.y - place.y);
    },
    bringIntoView(element) {
      const [box, room] = [element.getBoundingClientRect(), frame.getBoundingClientRect()];
      if (box.left >= room.left && box.right <= room.right)
        if (box.top >= room.top && box.bottom <= room.bottom) return;
      const { clientX, clientY } = middle();
      frame.scrollBy(box.x + box.width / 2 - clientX, box.y + box.height / 2 - clientY);
    },
    centre: () => frame.scrollTo((frame.scrollWidth - frame.clientWidth) / 2, 0),
  };
}
