//! Takes masks and boxes through the crops, resizes and flips of their image.

use std::any::type_name;

use ndarray::{Array, Array2, ArrayRef, ArrayRef2, Dimension, Ix2};

use super::{
    encoded::Opening,
    mapping::{Mapping, Step},
    mask::Mask,
};
use crate::{
    ElementRng, Error, Result,
    tensor::buffer::{reserve, shaped},
};

/// A box that ends where a crop begins can keep a sliver through rounding. This is wider, in pixels.
const LEAST_BOX_SIDE: f32 = 1e-3;

/// The crops, resizes and flips that one image was given, for any number of its masks and boxes.
///
/// [`Transform::decode_with_geometry`](super::Transform::decode_with_geometry) makes one. Colour jitter,
/// erasing and normalising are no part of it. Under
/// [`exif_orientation`](super::Transform::exif_orientation), masks and boxes describe the upright image,
/// and a mask is turned only if its own file says so.
///
/// ```
/// use tensorfeed::{ElementRng, image::{Channels, RandomResizedCrop, Transform}};
///
/// # let mask_png = std::fs::read("tests/fixtures/ordinary/palette_mask.png")?;
/// # let photo = &mask_png;
/// let augment = Transform::new(Channels::Rgb).random_resized_crop(RandomResizedCrop::new(32, 48)).random_flip();
/// let (image, geometry) = augment.decode_with_geometry(&photo, Some(&mut ElementRng::from_seed(7)))?;
/// let classes = geometry.decode_mask::<i64>(&mask_png)?;
/// assert_eq!((image.dim(), classes.dim()), ((32, 48, 3), (32, 48)));
/// assert!(classes.iter().all(|class| [0, 1, 2, 15, 20, 255].contains(class)));
/// # Ok::<(), tensorfeed::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Geometry {
    pub(super) mapping: Mapping,
    /// The size of the image before the first step.
    source: (usize, usize),
    opening: Opening,
}

impl Geometry {
    pub(super) fn draw(
        source: (usize, usize),
        steps: &[Step],
        opening: Opening,
        rng: Option<&mut ElementRng>,
    ) -> Result<Self> {
        opening.check_size("this image has", source)?;
        let mapping = Mapping::new(source, steps, rng)?;
        opening.check_size("resized, this image would have", mapping.size())?;
        Ok(Self { mapping, source, opening })
    }

    /// Reads a mask as [`image::decode_mask`](super::decode_mask) does, and then does what
    /// [`apply_mask`](Self::apply_mask) does. [`Geometry`] has an example.
    ///
    /// # Errors
    ///
    /// Those of both. A value that is no `M` counts even outside the crop.
    pub fn decode_mask<M: TryFrom<u16>>(&self, encoded: &[u8]) -> Result<Array2<M>> {
        self.sample_file(Mask::open(encoded, self.opening)?)
    }

    /// Crops, resizes and flips an array of `(height, width)`, or of `(height, width, ..)` such as a
    /// mask for each instance. Each pixel takes the value under its centre, so none is ever blended.
    ///
    /// ```
    /// use tensorfeed::{image::{Channels, Transform}, ndarray::{Array3, array}};
    ///
    /// let transform = Transform::new(Channels::Rgb).resize(1, 4).flip();
    /// let (_image, geometry) = transform.apply_with_geometry(&Array3::zeros((1, 2, 3)), None)?;
    /// assert_eq!(geometry.apply_mask(&array![[0, 20]])?, array![[20, 20, 0, 0]]);
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A bad element, if the mask's size is not the one that the image had. `InvalidInput`, if it has
    /// fewer than two axes.
    #[doc(alias = "nearest")]
    pub fn apply_mask<M: Clone, D: Dimension>(&self, mask: &ArrayRef<M, D>) -> Result<Array<M, D>> {
        let &[height, width, ref rest @ ..] = mask.shape() else {
            return Err(Error::invalid(format!(
                "expected a mask of (height, width, ..), and found the shape {:?}",
                mask.shape()
            )));
        };
        self.check_mask_size((height, width))?;
        let (depth, mut shape) = (rest.iter().product::<usize>(), mask.raw_dim());
        (shape[0], shape[1]) = self.mapping.size();
        let mut values = reserve(shape.slice())?;
        let (mask, columns) = (mask.as_standard_layout(), self.mapping.columns.nearest());
        let stored = mask.as_slice().expect("the layout is standard");
        for y in self.mapping.rows.nearest() {
            let row = &stored[y * width * depth..];
            match depth {
                1 => values.extend(columns.iter().map(|&x| row[x].clone())),
                _ => columns
                    .iter()
                    .for_each(|x| values.extend_from_slice(&row[x * depth..][..depth])),
            }
        }
        Ok(shaped(shape, values))
    }

    /// Moves boxes into the result and clips them to it. Returns those that have some area left, and the
    /// rows that they had in `boxes`, with which to select their labels.
    ///
    /// A row is `[left, top, right, bottom]` in pixels, so a whole image is `[0, 0, width, height]`.
    ///
    /// ```
    /// use tensorfeed::{image::{Channels, Transform}, ndarray::{Array3, Axis, array}};
    ///
    /// let transform = Transform::new(Channels::Rgb).center_crop(10, 10).flip();
    /// let (_image, geometry) = transform.apply_with_geometry(&Array3::zeros((10, 30, 3)), None)?;
    /// let (boxes, kept) = geometry.apply_boxes(&array![[0., 0., 5., 5.], [8., 2., 13., 6.]])?;
    /// assert_eq!(boxes, array![[7., 2., 10., 6.]]);
    /// assert_eq!(array!["cat", "dog"].select(Axis(0), &kept), array!["dog"]);
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A bad element, if a box is not finite or ends before it starts. `InvalidInput`, if the rows do
    /// not have four numbers.
    #[doc(alias("bounding_boxes", "bbox", "SanitizeBoundingBoxes"))]
    pub fn apply_boxes(&self, boxes: &ArrayRef2<f32>) -> Result<(Array2<f32>, Vec<usize>)> {
        if boxes.ncols() != 4 && boxes.nrows() > 0 {
            return Err(Error::invalid(format!(
                "expected boxes of (count, 4), and found the shape {:?}",
                boxes.dim()
            )));
        }
        let (mut edges, mut kept) = (Vec::new(), Vec::new());
        for (index, row) in boxes.outer_iter().enumerate() {
            let given @ [left, top, right, bottom] = [row[0], row[1], row[2], row[3]];
            if !given.iter().all(|edge| edge.is_finite()) || right < left || bottom < top {
                return Err(Error::bad_element(format!(
                    "box {index} is {given:?}, which is no [left, top, right, bottom]: if it holds \
                     a width and a height, add its left and top to them"
                )));
            }
            let [left, right] = self.mapping.columns.project([left, right]);
            let [top, bottom] = self.mapping.rows.project([top, bottom]);
            if (right - left).min(bottom - top) >= LEAST_BOX_SIDE {
                edges.extend([left, top, right, bottom]);
                kept.push(index);
            }
        }
        Ok((shaped(Ix2(kept.len(), 4), edges), kept))
    }

    pub(super) fn sample_file<M: TryFrom<u16>>(&self, mask: Mask<'_>) -> Result<Array2<M>> {
        // The image's size is within the limit on pixels, so this bounds the decoding.
        self.check_mask_size(mask.size())?;
        let stored = mask.decode()?;
        let misfit =
            |found: Option<u16>, &value| found.max(M::try_from(value).is_err().then_some(value));
        if let Some(value) = stored.fold(None, misfit) {
            return Err(Error::bad_element(format!(
                "this mask holds {value}, which does not fit in `{}`: ask for a wider type",
                type_name::<M>()
            )));
        }
        Ok(self
            .apply_mask(&stored)?
            .mapv(|value| M::try_from(value).ok().expect("every value fits")))
    }

    fn check_mask_size(&self, (rows, columns): (usize, usize)) -> Result<()> {
        let (height, width) = self.source;
        let advice = match ((columns, rows) == self.source, self.opening.obeys_exif) {
            _ if (rows, columns) == self.source => return Ok(()),
            (true, true) => {
                "if masks were drawn on the images as stored, leave out `exif_orientation`"
            }
            (true, false) => "if masks were drawn on upright images, add `exif_orientation`",
            (false, _) => {
                "check that they belong together, or resize the mask first with `Transform::decode_mask`"
            }
        };
        Err(Error::bad_element(format!(
            "this mask has {rows} x {columns} pixels, and its image {height} x {width}: {advice}"
        )))
    }
}
