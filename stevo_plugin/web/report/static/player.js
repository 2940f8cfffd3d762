// Pictures and videos.

const pictures = JSON.parse(document.getElementById("pictures").textContent);
// Rounding must not land a seek on the frame before.
const INTO_THE_FRAME = 0.001;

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
    still.addEventListener("click", () => {
      video.pause();
      video.currentTime = Number(still.dataset.time) + INTO_THE_FRAME;
    });
  }
  video.src = video.dataset.src;
}

function play(video) {
  // A refusal means that the task was closed meanwhile, or an error that the reel already shows.
  video.play().catch(() => {});
}

function playFromStart(root) {
  for (const video of root.querySelectorAll("video")) {
    video.currentTime = 0;
    play(video);
  }
}

function togglePlaying(root) {
  const videos = [...root.querySelectorAll("video")];
  const playing = videos.some((video) => !video.paused);
  for (const video of videos) playing ? video.pause() : play(video);
}
