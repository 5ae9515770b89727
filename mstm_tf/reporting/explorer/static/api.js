// Requests to server.py.

/** Return the URL of `path`, with those of `parameters` that are set. */
export function createUrl(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null));
  // These characters need no escape in a query's values, and keep a run's key readable.
  return `${path}?${String(query).replace(/%3A|%3D|%2C/g, decodeURIComponent)}`;
}

/** Return the response of a request, or throw an error with the server's message. */
export async function fetchResponse(path, parameters = {}, method = "GET") {
  const response = await fetch(createUrl(path, parameters), { method }).catch(() => {
    throw new Error("The server does not answer. Start explore again.");
  });
  if (!response.ok) throw new Error(response.status === 400 ? await response.text() : `Server error ${response.status}`);
  return response;
}

/** Fetch and decode what `_encode_response` wrote. An array becomes nested Float32Array rows. */
export async function fetchData(...request) {
  const buffer = await (await fetchResponse(...request)).arrayBuffer();
  const headerLength = new DataView(buffer).getUint32(0, true);
  const values = new Float32Array(buffer, 4 + headerLength);
  const createArray = (offset, [length, ...shape]) => {
    if (!shape.length) return values.subarray(offset, offset + length);
    const stride = shape.reduce((product, size) => product * size);
    return Array.from({ length }, (_, index) => createArray(offset + index * stride, shape));
  };
  const header = new TextDecoder().decode(new Uint8Array(buffer, 4, headerLength));
  return JSON.parse(header, (_, value) => (value?.$offset === undefined ? value : createArray(value.$offset, value.shape)));
}

/**
 * Return a function that runs `task`, one call at a time. Calls made meanwhile become one more run,
 * so the server never works through a queue of outdated requests.
 */
export function coalesceCalls(task, handleError) {
  let isRunning = false;
  let isPending = false;
  return async () => {
    isPending = true;
    if (isRunning) return;
    isRunning = true;
    while (isPending) {
      isPending = false;
      await task().catch(handleError);
    }
    isRunning = false;
  };
}

export const setup = await fetchData("api/setup");
