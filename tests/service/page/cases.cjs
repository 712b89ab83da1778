const tests = [];
/** `setup` may give the `token`, the HTTP statuses that the test `provokes`, and options for the browser's context. */
const test = (name, run, setup = {}) => tests.push({ name, run, ...setup });

module.exports = { test, tests };
