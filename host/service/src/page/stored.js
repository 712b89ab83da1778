// The two values that the page remembers.

/**
 * Where the browser refuses storage, the value lasts until the page is left.
 * @param {"sessionStorage" | "localStorage"} storage
 * @param {string} name
 */
function remembered(storage, name) {
  /** @type {string | null | undefined} */
  let unsaved;
  return {
    get() {
      if (unsaved !== undefined) return unsaved;
      try {
        return window[storage].getItem(name);
      } catch {
        return null;
      }
    },
    /** @param {string | null} value */
    set(value) {
      try {
        if (value === null) window[storage].removeItem(name);
        else window[storage].setItem(name, value);
        unsaved = undefined;
      } catch {
        unsaved = value;
      }
    },
  };
}

export const token = remembered("sessionStorage", "attestor.token");
export const ownKey = remembered("localStorage", "attestor.key");
