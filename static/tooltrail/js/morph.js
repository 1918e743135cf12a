// Making one node like another while touching as little as possible, so that focus, selection and
// scroll positions survive.

/**
 * @param {ChildNode} node In the page.
 * @param {ChildNode} model What `node` should become. It, or its children, may be moved into the page.
 */
export function morph(node, model) {
  if (node.isEqualNode(model)) return;
  if (node instanceof Text && model instanceof Text) {
    if (model.data.startsWith(node.data)) node.appendData(model.data.slice(node.length));
    else node.data = model.data;
  } else if (node instanceof Element && model instanceof Element && isSameThing(node, model)) {
    for (const name of node.getAttributeNames()) {
      if (!model.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    // A sub-agent's calls are loaded apart, so no model has them.
    if (!node.hasAttribute("data-sub-calls")) morphChildren(node, [...model.childNodes]);
  } else {
    node.replaceWith(model);
  }
}

/** @param {Element} parent @param {ChildNode[]} models */
export function morphChildren(parent, models) {
  // A value's tree is drawn in the browser, so no model has it.
  const nodes = [...parent.childNodes].filter((node) => !(node instanceof Element && node.matches(".tree")));
  models.forEach((model, index) => {
    if (index < nodes.length) morph(nodes[index], model);
    else parent.append(model);
  });
  for (const extra of nodes.slice(models.length)) extra.remove();
}

/** @param {Element} a @param {Element} b */
function isSameThing(a, b) {
  return a.tagName === b.tagName && a.id === b.id;
}
