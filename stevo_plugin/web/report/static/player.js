// Pictures and videos.

const pictures = JSON.parse(document.getElementById("pictures").textContent);
// Rounding must not land a seek on the frame before.
const INTO_THE_FRAME = 0.001;
const ARROW_SECONDS = 0.25;
const CONTROL_EVENTS = ["play", "pause", "seeked", "volumechange", "ratechange", "fullscreenchange"];

function showPictures(root) {
  for (const image of root.querySelectorAll("img[data-picture]")) {
    image.src = `data:image/webp;base64,${pictures[image.dataset.picture]}`;
  }
}

function connectReel(reel) {
  const video = reel.querySelector("video");
  if (!video) return;
  const filmstrip = reel.querySelector(".filmstrip");
  const stills = filmstrip.querySelectorAll("button");
  const playhead = filmstrip.querySelector(".playhead");
  const seekable = makeSeekable(video, reel.querySelector(".no-seeking"));
  video.addEventListener("error", () => {
    video.hidden = true;
    reel.querySelector(".no-video").hidden = false;
    for (const still of stills) still.disabled = true;
  });
  video.addEventListener("timeupdate", () => {
    const place = `${100 * Math.min(1, video.currentTime / filmstrip.dataset.length)}%`;
    playhead.setAttribute("x1", place);
    playhead.setAttribute("x2", place);
  });
  for (const still of stills) {
    still.addEventListener("click", async () => {
      video.pause();
      await seekable;
      seek(video, Number(still.dataset.time) + INTO_THE_FRAME);
    });
  }
  for (const type of CONTROL_EVENTS) video.addEventListener(type, () => takeKeysBack(video));
  video.closest(".player").addEventListener("keydown", (event) => steerByKey(video, event));
  video.src = video.dataset.src;
}

function once(video, type) {
  return new Promise((resolve) => video.addEventListener(type, resolve, { once: true }));
}

// One at a time: a seek that interrupts another can freeze Chromium's picture for good.
async function seek(video, time) {
  while (video.seeking) await once(video, "seeked");
  video.currentTime = time;
}

// A host that serves no ranges lets no video be sought, so the page then plays a copy in memory.
async function makeSeekable(video, hint) {
  await once(video, "loadedmetadata");
  if (video.seekable.length && video.seekable.end(0) > 0) return;
  try {
    const response = await fetch(video.dataset.src);
    if (!response.ok) throw new Error(response.statusText);
    const content = await response.blob();
    if (!video.isConnected) return;
    const { paused, currentTime } = video;
    video.src = URL.createObjectURL(content);
    await once(video, "loadedmetadata");
    if (currentTime) seek(video, currentTime);
    if (!paused) play(video);
  } catch {
    hint.hidden = false;
  }
}

function releaseVideos(root) {
  for (const video of root.querySelectorAll("video")) URL.revokeObjectURL(video.src);
}

// A browser's own controls keep every key while they have the focus, so the player around them holds it.
function takeKeysBack(video) {
  if (document.activeElement === video && !document.fullscreenElement) {
    video.closest(".player").focus({ preventScroll: true });
  }
}

function steerByKey(video, event) {
  if (event.target === video || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === " ") togglePlaying(video.closest(".player"));
  else if (event.key === "ArrowLeft") seek(video, video.currentTime - ARROW_SECONDS);
  else if (event.key === "ArrowRight") seek(video, video.currentTime + ARROW_SECONDS);
  else return;
  event.preventDefault();
}

function play(video) {
  // A refusal means that the task was closed meanwhile, or an error that the reel already shows.
  video.play().catch(() => {});
}

function playFromStart(root) {
  const videos = [...root.querySelectorAll("video")];
  // The upper one last, so that it wins where both do not fit.
  for (const video of videos.reverse()) {
    video.scrollIntoView({ block: "nearest" });
    seek(video, 0);
    play(video);
  }
}

function togglePlaying(root) {
  const videos = [...root.querySelectorAll("video")];
  const playing = videos.some((video) => !video.paused);
  for (const video of videos) {
    if (playing) video.pause();
    else play(video);
  }
}
