// Changes to the page. Text from servers and files reaches it only through setText().

const LEVELS = {
  idle: "good",
  busy: "good",
  ok: "good",
  warning: "warning",
  withdrawn: "warning",
  hot: "warning",
  critical: "bad",
  down: "bad",
  unknown: "unknown",
};

export function levelOf(state) {
  return LEVELS[state];
}

// Text that has not changed is left alone, so that it can be selected and copied.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Sets the texts of an element's first children.
export function setTexts(parent, ...texts) {
  texts.forEach((text, index) => setText(parent.children[index], text));
}

export function setState(element, state, text = state) {
  element.dataset.level = levelOf(state);
  setText(element, text);
}

export function fromTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

// Makes `wanted` the children of `parent` from index `first` on. Those that are in place already
// are not moved, since that would take the keyboard's focus from them.
export function arrange(parent, first, wanted) {
  wanted.forEach((child, index) => {
    const present = parent.children[first + index] || null;
    if (present !== child) parent.insertBefore(child, present);
  });
  while (parent.children.length > first + wanted.length) parent.lastElementChild.remove();
}
