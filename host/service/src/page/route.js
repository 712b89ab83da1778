// The view, as the URL's hash holds it.

/** @typedef {Record<string, string>} View */

/** @returns {View} */
export const currentView = () =>
  Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));

/**
 * An empty value takes its name out of the view.
 * @param {View} view
 */
export const linkTo = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

export const reload = () => void dispatchEvent(new HashChangeEvent("hashchange"));

/** @param {View} view */
export function go(view) {
  if (linkTo(view) === linkTo(currentView())) reload();
  else location.hash = linkTo(view);
}
